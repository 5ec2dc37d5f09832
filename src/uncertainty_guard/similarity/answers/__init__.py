"""The `default` and `accurate` similarities: they compare what each reply answers.

text ─▶ conclusion ─▶ terms ─▶ phrases ─▶ Reply ─▶ judging a pair ─▶ meaning, if still open
"""
