"""What many commands share: progress bars, workers, and checks of their files."""
