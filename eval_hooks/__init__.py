"""Ask for answers, extract and score them, and track them during training."""
