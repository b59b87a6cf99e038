"""`whybox demo`."""

from whybox.cli.options import Report


def demo(report: Report = None) -> None:
    """See whybox at work, on data that ships with scikit-learn."""
    from whybox.cli.tour import run

    run(report)
