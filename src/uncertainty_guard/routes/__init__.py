"""What happens to a doubtful answer: one route a file, and the ladder that tries them in turn."""
