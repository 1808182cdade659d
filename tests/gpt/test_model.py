import copy

import pytest
import torch

import gpt

IDS = torch.tensor([[3, 1, 4, 1, 5, 9, 2, 6]])


def test_later_ids_do_not_change_earlier_logits(model):
    changed = IDS.clone()
    changed[0, 5] = 0
    before, after = model(IDS.to(model.device))[0], model(changed.to(model.device))[0]
    torch.testing.assert_close(before[:5], after[:5])
    assert not torch.allclose(before[7], after[7])


def test_a_seed_gives_the_same_body_whatever_the_vocabulary():
    small, large = (gpt.GPT(gpt.Shape(1, 1, 8), size, 4, seed=3) for size in (10, 50))
    torch.testing.assert_close(small.blocks.state_dict(), large.blocks.state_dict())


@pytest.mark.parametrize("device", ["cuda"])
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_loss_and_gradients_on_cuda_match_the_cpu(model):
    on_cpu = copy.deepcopy(model).cpu()
    losses = [each.losses(IDS.to(each.device)).mean() for each in (model, on_cpu)]
    for loss in losses:
        loss.backward()
    torch.testing.assert_close(losses[0].cpu(), losses[1])
    for theirs, ours in zip(model.parameters(), on_cpu.parameters(), strict=True):
        torch.testing.assert_close(theirs.grad.cpu(), ours.grad, atol=1e-4, rtol=1e-3)


def test_saving_and_loading(model, tmp_path):
    gpt.save_model(model, tmp_path / "model.safetensors")
    loaded = gpt.load_model(tmp_path / "model.safetensors", model.device)
    assert torch.equal(loaded(IDS.to(model.device)), model(IDS.to(model.device)))
