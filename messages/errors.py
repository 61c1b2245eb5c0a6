"""The error that users can act on."""


class UserError(Exception):
    """Its message is one line that names the cause and, where there is one, the fix. No traceback is shown."""
