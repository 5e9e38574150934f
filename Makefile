PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test pytest lint full-size benchmark model simulators

demo: .venv/.base
	$(BIN)/nilm-fpga demo -o build/demo --force

# The linters run beside the tests, and a failure of one does not hide the other's.
test: .venv/.test simulators
	@$(MAKE) --no-print-directory --keep-going --jobs=2 pytest lint

# Each file goes to one worker, so that its fixtures are built once. tests/conftest.py starts the slow ones first.
pytest: .venv/.test simulators
	$(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

full-size: .venv/.test simulators
	$(BIN)/pytest --numprocesses auto -m full_size

DATA ?= ../shared/data/waveforms
FEATURES ?= ../shared/data/plaid/features.csv
EVENTS ?= ../shared/data/events
LOGS ?= ../shared/data/power
MORE ?= ../shared/data/more
# The part `armhf` needs Debian's qemu-user and mmdebstrap. Without them, the other parts still run.
ARMHF ?= $(if $(and $(shell command -v qemu-arm),$(shell command -v mmdebstrap)),build/armhf)
# The part `home-assistant` needs the Python that this Home Assistant runs on. Without it, the other parts still run.
HOME_ASSISTANT_PYTHON ?= $(shell command -v python3.13)
HOME_ASSISTANT ?= $(if $(HOME_ASSISTANT_PYTHON),build/home-assistant)

# The part `netlists` needs Verilator too. ONLY="profiles boards" runs some parts.
benchmark: .venv/.test $(ARMHF) $(HOME_ASSISTANT) $(if $(ONLY),,full-size)
	$(BIN)/nilm-fpga benchmark $(DATA) --features $(FEATURES) --events $(EVENTS) --logs $(LOGS) \
		--more $(MORE) --jobs 2 $(ARMHF:%=--armhf %) $(HOME_ASSISTANT:%=--home-assistant %) $(ONLY:%=--only %) \
		$(if $(filter profiles,$(or $(ONLY),profiles)),--plot docs/latency-area.png --force)

build/armhf:
	rm -rf $@.partial && mkdir -p build
	mmdebstrap --variant=extract --arch=armhf --include=python3-numpy bookworm $@.partial
	mv $@.partial $@

build/home-assistant:
	rm -rf $@.partial && mkdir -p build
	$(HOME_ASSISTANT_PYTHON) -m venv $@.partial
	$@.partial/bin/python -m pip install --quiet homeassistant==2026.2.3 paho-mqtt
	mv $@.partial $@

# Retrains the models that ship in the package.
model: .venv/.test
	$(BIN)/nilm-fpga train classifier $(DATA) --also $(MORE)/waveforms \
		--features $(FEATURES) --features $(MORE)/whited.csv --jobs 2 \
		-o golden/models/classifier.safetensors --force
	$(BIN)/nilm-fpga train disaggregator $(LOGS) $(addprefix --also $(MORE)/power/,lab minute ukdale_6s) \
		--plugs $(MORE)/power/plugs $(addprefix --appliance ,fridge washer microwave dishwasher kettle tumble_dryer) \
		--steps 32000 --batch 32 -o golden/models/disaggregator.safetensors --force

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

# The version of torch that trained the shipped model.
.venv/.test: .venv/.base
	$(BIN)/pip install --quiet torch==2.13.0 --editable '.[test]'
	touch $@

# The tests run the exported Verilog under Icarus and the Vivado scripts under tclsh, compile CXXRTL,
# publish to a Mosquitto of their own, which Debian puts in /usr/sbin, and open the live page in Chromium.
simulators:
	@command -v iverilog >/dev/null && command -v tclsh >/dev/null && command -v c++ >/dev/null && \
		PATH="$$PATH:/usr/sbin" command -v mosquitto >/dev/null && \
		{ command -v chromium || command -v chromium-browser || ! command -v apt-get; } >/dev/null || { \
		sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		if command -v apt-get >/dev/null; then $$sudo apt-get update -qq && $$sudo apt-get install -y -qq iverilog tcl g++ mosquitto chromium; \
		elif command -v brew >/dev/null; then brew install icarus-verilog tcl-tk mosquitto; \
		else echo "Install Icarus Verilog, Tcl, Mosquitto and a C++ compiler, then run this again." >&2; exit 2; fi; }
