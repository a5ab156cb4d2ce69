"""When days are revised, on a node and in a cluster: in slices, between batches of inputs."""

from wattsplit.core.jobs import JobOutput

REVISE_SLICE_S = 0.003
SMALL_BATCH = 64


def may_revise(output: JobOutput, piled_up: int) -> bool:
    """After the job that gave this output, with so many inputs piled up.

    A busy fleet always has an input waiting, and its days must not wait until all are urgent.
    """
    return bool(output.days_due) and not output.windows_due and piled_up < SMALL_BATCH
