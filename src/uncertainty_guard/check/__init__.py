"""One check: asks for the draft and the other answers, and has them scored."""
