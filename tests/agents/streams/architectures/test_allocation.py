import pytest
import torch

from clenvs.agents.neural.structure.capacity import CapacityWarning
from clenvs.agents.neural.structure.masking import share
from clenvs.agents.neural.structure.packing import FREE
from tests.architectures import copies, lifetime, logits, same
from tests.streams import SPLIT


def test_packnet_has_one_owner_a_weight_and_leaves_21_6_percent_free_after_three_tasks():
    life = lifetime("packnet", hidden=25, prune=0.6).play()
    packing = life.agent.packing
    first = [owners == 0 for owners in packing.owners]
    life.play(2)
    assert same(first, [owners == 0 for owners in packing.owners])
    shares = [share(owners == k for owners in packing.owners) for k in (0, 1, 2, FREE)]
    assert shares == pytest.approx([0.4, 0.24, 0.144, 0.216], abs=5e-4)
    assert life.agent.reports[-1]["capacity"] == pytest.approx(1 - 0.216, abs=5e-4)
    assert not any(w[o == FREE].any() for w, o in zip(packing.weights, packing.owners, strict=True))


def test_packnet_shares_its_weights_evenly_by_default_and_retrains_after_pruning():
    life = lifetime("packnet", tasks=4)
    for _ in range(8):
        life.step()
    assert life.agent.capacity() == pytest.approx(0.25, abs=0.001)
    pruned = copies(life.agent.network.weights)
    assert not same(pruned, life.play().agent.network.weights)
    used = [report["capacity"] for report in life.play(3).agent.reports]
    assert used == pytest.approx([0.25, 0.5, 0.75, 1], abs=0.001)


@pytest.mark.parametrize("name", ["packnet", "cpg"])
def test_a_unit_that_pruning_has_emptied_comes_back_in_the_next_task(name):
    life = lifetime(name, bias=False).play()
    packing = life.agent.packing
    packing.owners[0][0], packing.weights[0].detach()[0] = FREE, 0
    life.step()
    assert packing.weights[0][0].all()


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("packnet", {"prune": 0}),
        ("wsn", {"density": 1}),
        ("cpg", {"target": 1, "limit": 1, "lr": 1e-4}),
        ("den", {"threshold": 0, "limit": 1}),
    ],
)
def test_a_method_that_runs_out_says_so_once_and_goes_on(name, keywords):
    with pytest.warns(CapacityWarning, match="has run out of capacity") as warned:
        life = lifetime(name, **keywords).play(3)
    assert len(warned) == 1
    assert life.agent.reports[2]["full"]


def test_den_grows_only_when_its_loss_is_too_high():
    widths = {}
    for threshold in (5, 0):
        life = lifetime("den", hidden=8, threshold=threshold, drift=99).play(2)
        widths[threshold] = [report["widths"] for report in life.agent.reports]
    assert widths == {5: [[8, 8], [8, 8]], 0: [[8, 8], [10, 10]]}


def test_den_drops_the_new_units_that_its_penalty_silences():
    quick = {"optimizer": "sgd", "lr": 0.01, "group_sparsity": 0.5}
    life = lifetime("den", length=10, hidden=8, threshold=0, drift=99, **quick).play()
    for _ in range(8):
        life.step()
    assert life.agent.widths == (10, 10)
    life.agent.network.weights[0].detach()[9] = 0
    life.agent.network.biases[0].detach()[9] = -1
    assert life.play().agent.widths == (9, 10)


def test_den_splits_drifted_units_and_old_tasks_ignore_the_newer():
    life = lifetime("den", hidden=8, threshold=99, drift=0).play()
    before = logits(life, seen := life.images(0), 0)
    network = life.play().agent.network
    assert life.agent.widths == (10, 10)
    newer = logits(life, seen, 1)
    for weight in network.shared:
        weight.detach()[8:] = 9
    network.weights[1].detach()[:, 8:] = 9
    assert torch.allclose(logits(life, seen, 0), before, atol=1e-6)
    assert not torch.allclose(logits(life, seen, 1), newer)


def test_den_retrains_only_the_units_that_its_head_depends_on():
    life = lifetime("den", length=20, hidden=8, threshold=99, drift=99).play()
    before = copies(life.agent.network.weights)
    life.step(), life.step()
    assert same(before, life.agent.network.weights), "the head learns alone at first"
    life.agent.network.heads[1].out.weight.detach()[:, 4:] = 0
    moved = (life.play().agent.network.weights[1] != before[1]).any(1)
    assert moved[:4].any()
    assert not moved[4:].any()


def test_piggyback_leaves_its_backbone_and_keeps_one_bit_a_weight_a_task():
    life = lifetime("piggyback", optimizer="adamw", weight_decay=0.5).play()
    network = life.agent.network
    backbone = copies(network.shared)
    life.play(2)
    assert same(backbone, network.shared)
    assert life.agent.reports[-1]["mask_bytes"] * 8 == 3 * sum(w.numel() for w in network.weights)
    assert 0.1 < share(bits.unpack() for bits in life.agent.masks[2]) < 0.95


def test_supsup_never_trains_a_weight_and_infers_the_task():
    life = lifetime("supsup", length=30, env={"scenario": "class"}, hidden=48)
    random = copies(life.agent.weights)
    assert life.play(3).accuracy(0, 1, 2) > 0.9
    assert same(random, life.agent.weights)
    for task in range(3):
        assert (life.agent.route(life.images(task)) == task).float().mean() > 0.85


def test_hats_cumulative_mask_only_grows_and_it_hardly_forgets():
    life = lifetime("hat", length=30, hidden=32, optimizer="adamw", weight_decay=0.1).play()
    before = logits(life, seen := life.images(0), 0)
    for _ in range(2):
        old, new = life.agent.cumulative, life.play().agent.cumulative
        assert all((b >= a).all() and b.sum() > a.sum() for a, b in zip(old, new, strict=True))
    assert (logits(life, seen, 0) - before).abs().max() < 0.02 * before.abs().max()


def test_hats_gates_have_the_papers_compensated_gradient():
    life = lifetime("hat", length=200)
    life.step()
    s, embedding = 1 / 400 + (400 - 1 / 400) / 200, life.agent.network.heads[0].embeddings[0]
    gate = (s * embedding).sigmoid()
    assert torch.allclose(life.agent.annealed()[0], gate, atol=1e-4)
    (plain,), (ours,) = (
        torch.autograd.grad(each.sum(), embedding) for each in (gate, life.agent.annealed()[0])
    )
    factor = 400 * ((s * embedding).cosh() + 1) / (s * (embedding.cosh() + 1))
    assert torch.allclose(ours, plain * factor, rtol=1e-3)


def test_hat_runs_out_of_capacity():
    life = lifetime("hat", tasks=8, length=4, hidden=8, sparsity=0)
    with pytest.warns(CapacityWarning, match="HAT has run out"):
        life.play(8)
    assert life.agent.reports[0]["capacity"] < 0.9 < 0.99 < life.agent.reports[-1]["capacity"]


def test_adahat_becomes_hat_as_alpha_goes_to_0():
    def gap(alpha):
        return float((lifetime("adahat", alpha=alpha).play(2).weights() - hat).abs().max())

    hat = lifetime("hat").play(2).weights()
    assert gap(0) == 0 < gap(1e-5) < 1e-3 < gap(0.1)


@pytest.mark.filterwarnings("ignore:.*run out of capacity")
def test_adahat_still_learns_when_hat_is_full():
    def second_task(name, **keywords):
        life = lifetime(name, length=40, hidden=[12], lr=0.03, **keywords).play()
        for used in [*life.agent.cumulative, *getattr(life.agent, "importance", ())]:
            used.fill_(1)
        before = copies(life.agent.network.shared)
        return life.play().accuracy(1), same(before, life.agent.network.shared)

    (stuck, still), (learned, also_still) = second_task("hat"), second_task("adahat")
    assert (still, also_still) == (True, False)
    assert learned > 0.95 > 0.9 > stuck


def test_adahat_slows_a_weight_by_its_importance_and_the_capacity_left():
    agent = lifetime("adahat", hidden=[3], alpha=0.1).agent
    agent.task, agent.cumulative[0][:2], agent.importance[0][:2] = 0, 1, torch.tensor([1, 4])
    for embedding, taken in ((-6, 0), (6, 1)):
        agent.network.heads[0].embeddings[0][2] = embedding
        r = 0.1 / (taken + 0.1)
        assert (1 - agent.brakes()[0]).flatten().tolist() == pytest.approx(
            [r / (1 + r), r / (4 + r), 1], abs=1e-6
        )


def test_cpg_grows_only_on_a_missed_target():
    met = lifetime("cpg", SPLIT, length=40, hidden=16, target=0.8).play(2).agent
    missed = lifetime("cpg", length=10, hidden=16, target=0.99).play().agent
    assert met.widths == (16, 16)
    assert missed.widths == (24, 24)


def test_cpg_compacts_while_it_meets_its_goal_and_picks_among_old_weights():
    life = lifetime("cpg", length=20, target=0).play(2)
    used = [report["capacity"] for report in life.agent.reports]
    assert used == pytest.approx([1 / 8, 1 - (7 / 8) ** 2], abs=0.002)
    old = life.agent.packing.owners[0] == 0
    assert 0 < life.agent.masks[1][0].unpack()[old].mean() < 1


def test_cpg_undoes_a_round_of_pruning_that_misses_its_goal():
    life = lifetime("cpg", target=0)
    for _ in range(8):
        life.step()
    halved, life.agent._goal = copies(life.agent.network.weights), 0
    life.step()
    assert life.agent.capacity() == pytest.approx(0.25, abs=0.002)
    life.agent._goal, life.agent.optimizer.param_groups[0]["lr"] = 2, 0
    assert life.play().agent.capacity() == pytest.approx(0.5, abs=0.002)
    assert same(halved, life.agent.network.weights)


def test_wsn_has_a_fixed_density_and_reuses_frozen_weights():
    life = lifetime("wsn", hidden=20, density=0.3).play(3)
    masks = [[bits.unpack() for bits in life.agent.masks[task]] for task in range(3)]
    assert {float(m.sum()) / m.numel() for layers in masks for m in layers} == {0.3}
    assert 0 < (masks[0][0] * masks[1][0]).sum() < masks[0][0].sum()
