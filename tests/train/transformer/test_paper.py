import math

import authors
import pytest
import torch

from nilm_fpga.golden.errors import InputError
from nilm_fpga.golden.transformer.shape import Shape
from nilm_fpga.train.transformer.authors import authors_network, read_checkpoint
from nilm_fpga.train.transformer.network import Bert
from nilm_fpga.train.transformer.objective import Terms, mask, terms

POWER = torch.tensor([[0.05, 0.3, 0.4, 0.9]], dtype=torch.float64)
TRUTH = torch.tensor([[0.0, 0.0, 0.5, 0.0]], dtype=torch.float64)
SCORED = torch.tensor([[True, True, True, False]])


def test_the_papers_size():
    network = Bert(Shape(), 1)
    assert (sum(each.numel() for each in network.parameters()), len(network.state_dict())) == (1_938_433, 43)


def test_an_authors_checkpoint_gives_what_the_equations_do(tmp_path):
    state, readings = (
        authors.random_checkpoint(),
        torch.randn(3, 32, generator=torch.Generator().manual_seed(0)),
    )
    torch.save(state, tmp_path / "best.pth")
    network = authors_network(read_checkpoint(tmp_path / "best.pth"), heads=2)
    assert len(state) == 43
    assert (network(readings)[:, 0] - authors.forward(state, readings.double())).abs().max() < 1e-5


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda state: state.pop("deconv.bias"), "not those of a BERT4NILM.*upsample.bias"),
        (lambda state: state["conv.bias"].fill_(math.nan), "not a number"),
    ],
)
def test_a_spoilt_checkpoint_is_refused(spoil, message, tmp_path):
    spoil(state := authors.random_checkpoint())
    torch.save(state, tmp_path / "best.pth")
    with pytest.raises(InputError, match=message):
        authors_network(read_checkpoint(tmp_path / "best.pth"), heads=2)


def test_no_code_in_a_checkpoint_runs(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"position.pe.weight": Touch()}, tmp_path / "best.pth")
    assert read_checkpoint(tmp_path / "best.pth") is None
    assert not (tmp_path / "ran").exists()


def test_a_quarter_is_scored_and_of_those_most_are_hidden():
    torch.manual_seed(0)
    readings, scored = mask(torch.full((400, 480), 7.0), 0.25)
    assert (readings[~scored] == 7).all()
    shares = [each.double().mean().item() for each in (scored, readings[scored] == -1, readings[scored] == 7)]
    assert shares == pytest.approx([0.25, 0.8, 0.1], abs=0.01)


def test_each_term_is_as_in_equation_6():
    predicted, true = (torch.softmax(each[0, :3] / 0.1, 0) for each in (POWER, TRUTH))
    margins = (
        math.log1p(math.exp(-sign * math.tanh(gap / 0.1))) for sign, gap in ((-1, -0.05), (-1, 0.2), (1, 0.3))
    )
    expected = [
        (0.05**2 + 0.3**2 + 0.1**2) / 3,
        (predicted * (predicted / true).log()).sum().item(),
        sum(margins) / 3,
        0.4 / 3,
    ]
    assert [each.item() for each in terms(POWER, TRUTH, TRUTH > 0, SCORED, 0.1)] == pytest.approx(expected)


@pytest.mark.parametrize("term", Terms._fields)
def test_each_term_has_a_gradient_towards_the_truth_where_it_is_scored(term):
    power = POWER.clone().requires_grad_()
    getattr(terms(power, TRUTH, TRUTH > 0, SCORED, 0.1), term).backward()
    assert power.grad[0, 1] > 0 > power.grad[0, 2] and power.grad[0, 3] == 0


def test_a_windows_divergence_does_not_depend_on_the_rest_of_its_batch():
    twice = terms(
        torch.cat([POWER, POWER + 1]), TRUTH.repeat(2, 1), TRUTH.repeat(2, 1) > 0, SCORED.repeat(2, 1), 0.1
    )
    assert twice.divergence.item() == pytest.approx(
        terms(POWER, TRUTH, TRUTH > 0, SCORED, 0.1).divergence.item()
    )
