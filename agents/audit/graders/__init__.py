"""The forms of a case's ``expect``. Each part is ``matches(answer, value)``."""
