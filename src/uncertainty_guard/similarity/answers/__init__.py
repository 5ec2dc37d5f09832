"""The `default` and `accurate` similarities: they compare what each reply answers.

text ─▶ conclusion ─▶ terms ─▶ phrases ─▶ claim ─▶ judgement of a pair ─▶ meaning, if still open
"""
