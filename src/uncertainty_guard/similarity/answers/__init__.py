"""Compares what two replies answer to a question.

reply ─▶ gist (weighed terms) ─▶ overlap and edits ─▶ meaning, if the terms leave it open
"""
