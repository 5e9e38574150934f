// Every name reaches the page through textContent or a form's value, so none can become markup.

const POLL_MS = 250;
const PATIENCE_MS = 5000;

const $ = (selector, within = document) => within.querySelector(selector);
const number = (value, places = 0) =>
  value.toLocaleString("en", { minimumFractionDigits: places, maximumFractionDigits: places, signDisplay: "negative" });
const watts = (value) => (value === null ? "–" : `${number(value)} W`);
const energy = (kwh) => (kwh < 1 ? `${number(1000 * kwh)} Wh` : `${number(kwh, 2)} kWh`);
const energies = ({ kwh }) => ({ first: energy(kwh[0]), second: energy(kwh[1]) });
// A page that was opened with its password in the address may not pass that address to fetch.
const address = (path) => new URL(path, location.origin + location.pathname);

let latest = null; // what the monitor last said
let edited = null; // the id of the device in the dialog
let lesson = null; // while teaching: the name, the last event that does not count, and the one on offer

// Keeps each row's element for as long as its key stays, so that an update does not swallow a tap.
function showRows(list, template, rows, prepare = () => {}) {
  const old = new Map([...list.children].map((element) => [element.dataset.key, element]));
  rows.forEach((row, place) => {
    const key = String(row.key ?? row.title);
    let element = old.get(key);
    if (!old.delete(key)) {
      element = $(template).content.firstElementChild.cloneNode(true);
      element.dataset.key = key;
      prepare(element, row);
    }
    for (const field of element.querySelectorAll("[data-field]")) {
      const text = row[field.dataset.field];
      if (text !== undefined && field.textContent !== text) field.textContent = text;
    }
    if (row.share !== undefined) $("meter", element).value = row.share;
    if (list.children[place] !== element) list.insertBefore(element, list.children[place] ?? null);
  });
  old.forEach((element) => element.remove());
}

function showPower(now) {
  $("#source").textContent = now.source;
  $("#power").textContent = watts(now.generation === null ? now.watts : now.consumption);
  const grid = now.watts < 0 ? `${watts(-now.watts)} to the grid` : `${watts(now.watts)} from the grid`;
  $("#flows").textContent = now.generation === null ? "" : `${watts(now.generation)} from the panels, ${grid}`;
  $("h1 small").textContent = now.generation === null ? "from the grid now" : "in use now";
  const phases = now.phases.map((each) => ({
    title: `Phase ${each.phase}`,
    watts: watts(each.watts),
    volts: each.volts === null ? "" : `${number(each.volts)} V`,
  }));
  showRows($("#phases"), "#phase", phases);

  const running = now.devices.filter((each) => each.watts !== null).map((each) => ({ ...each, key: each.id }));
  running.sort((first, second) => second.watts - first.watts);
  if (now.always_on !== null) running.push({ key: "always", title: "Always on", watts: now.always_on });
  const most = Math.max(1, ...running.map((each) => each.watts));
  showRows($("#running"), "#load", running.map((each) => ({ ...each, watts: watts(each.watts), share: each.watts / most })));
}

function showEnergy(now) {
  now.spans.forEach((title, column) => ($("thead tr").children[column + 1].textContent = title));
  const devices = now.devices.map((each) => ({ key: each.id, title: each.title, ...energies(each) }));
  showRows($("#devices"), "#device", devices, (row, { key }) => ($("button", row).onclick = () => edit(key)));
  showRows($("#sums"), "#sum", now.sums.map((each) => ({ title: each.title, ...energies(each) })));
}

const where = (event) =>
  latest.phases.length < 2 ? "" : `phase${event.phases.length > 1 ? "s" : ""} ${event.phases.join(", ")}`;

function showEvents(now) {
  const rows = now.events.map((event) => {
    const when = event.time ? new Date(event.time).toLocaleTimeString() : `at ${number(event.time_s, 1)} s`;
    return {
      key: `${now.run} ${event.number}`,
      number: event.number,
      title: event.title,
      step: `${event.event}, ${watts(event.watts)}`,
      detail: [when, where(event), event.appliance].filter(Boolean).join(" · "),
    };
  });
  showRows($("#events"), "#event", rows, (row, event) => draw($("canvas", row), event.number));
}

async function draw(canvas, event) {
  const response = await fetch(address(`events/${event}/image`));
  if (!response.ok) return;
  const ink = new Uint8Array(await response.arrayBuffer());
  const picture = new ImageData((canvas.width = Math.sqrt(ink.length)), (canvas.height = canvas.width));
  ink.forEach((value, pixel) => picture.data.set([47, 129, 247, value], 4 * pixel));
  canvas.getContext("2d").putImageData(picture, 0, 0);
}

function showTrouble(text) {
  $("#trouble").textContent = text ?? "";
  $("#trouble").hidden = !text;
  document.body.classList.toggle("stale", Boolean(text));
}

// Closes the dialog once the monitor has taken the change, or shows why it did not.
async function change(dialog, path, fields) {
  const error = $(".error", dialog);
  try {
    const headers = { "Content-Type": "application/json", "X-Nilm-Page": "1" };
    const response = await fetch(address(path), { method: "POST", headers, body: JSON.stringify(fields) });
    if (response.ok) dialog.close();
    else error.textContent = (await response.json()).error;
  } catch {
    error.textContent = "the monitor does not answer";
  }
}

function open(dialog) {
  $(".error", dialog).textContent = "";
  dialog.showModal();
}

function edit(id) {
  const device = latest.devices.find((each) => each.id === id);
  const others = latest.devices.filter((each) => each !== device);
  edited = id;
  $("#edited").textContent = device.title;
  $("#naming input").value = device.name ?? "";
  $("#merging select").replaceChildren(new Option("", ""), ...others.map((each) => new Option(each.title, each.id)));
  $("#merging").hidden = !others.length;
  open($("#editing"));
}

// The user confirms the step, because a fridge may have started at the same moment.
function showLesson() {
  if (lesson && !lesson.offer) {
    lesson.offer = latest.events.findLast((each) => each.number > lesson.after && each.event === "on");
  }
  const offer = lesson?.offer;
  const seen = offer && `${watts(offer.watts)} went on${where(offer) && `, on ${where(offer)}`}. Was that it?`;
  $("#prompt").textContent = seen || (lesson ? `${lesson.name}: switch it on now.` : "Switch it off first.");
  $("#asking").hidden = Boolean(lesson);
  $("#accept").hidden = $("#reject").hidden = !offer;
}

function onSubmit(form, action) {
  $(form).onsubmit = (event) => {
    event.preventDefault();
    action($("input, select", event.target).value);
  };
}

onSubmit("#naming", (name) => change($("#editing"), "name", { device: edited, name }));
onSubmit("#merging", (into) => {
  if (confirm("Merging cannot be undone.")) change($("#editing"), "merge", { device: edited, into: Number(into) });
});
$("#forget").onclick = () => {
  const question = "Forget this device? Its energy stays in the totals.";
  if (confirm(question)) change($("#editing"), "forget", { device: edited });
};
$("#teach").onclick = () => {
  lesson = null;
  showLesson();
  open($("#teaching"));
};
onSubmit("#asking", (name) => {
  lesson = { name, after: latest?.events[0]?.number ?? 0 };
  showLesson();
});
$("#accept").onclick = () => change($("#teaching"), "teach", { event: lesson.offer.number, name: lesson.name });
$("#reject").onclick = () => {
  lesson = { name: lesson.name, after: lesson.offer.number };
  showLesson();
};
$("#teaching").onclose = () => (lesson = null);
document.querySelectorAll(".close").forEach((button) => (button.onclick = () => button.closest("dialog").close()));

async function refresh() {
  let now;
  try {
    const response = await fetch(address("now"), { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!response.ok) throw new Error();
    now = await response.json();
  } catch {
    return showTrouble("the monitor does not answer, so these figures are old");
  }
  if (latest && latest.run !== now.run) $("#teaching").close(); // its events are numbered afresh
  latest = now;
  showTrouble(now.trouble);
  const notes = now.notes.map((text) => ({ key: text, text }));
  showRows($("#notes"), "#note", notes, (row) => ($("button", row).onclick = () => (row.hidden = true)));
  [showPower, showEnergy, showEvents, showLesson].forEach((show) => show(now));
}

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
