"""Tensors that travel through the queues of torch.multiprocessing."""


def test_another_process_changes_a_tensor_in_place(python):
    result = python("data/sharing.py", "double")
    assert result.stdout == "[200, 1, 4, 6] 18 0.0\n[200, 1, 4, 6] 199998 0.0\n", str(result)
    assert (result.kinds, result.status) == ([], 125), str(result)
    assert "memory was shared between processes" in result.stderr


def test_a_tensor_ends_with_the_process_that_sent_it(python):
    result = python("data/sharing.py", "outlive")
    assert (result.stdout, result.kinds) == ("10.0\n", ["use-after-free"]), str(result)
