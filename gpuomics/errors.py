"""Errors that a user can act on. The command line shows them as one message."""


class GpuomicsError(Exception):
    """The message names the cause and the fix."""


class InputError(GpuomicsError, ValueError):
    """A file, table or option cannot be used."""


class ResourceError(GpuomicsError, RuntimeError):
    """The device, memory or cluster that the work needs is not there."""
