"""The two papers behind whybox, as configurations of `audit` and `compare`."""

from whybox.studies.run import Result, reproduce

__all__ = ["Result", "reproduce"]
