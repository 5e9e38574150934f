"""What many commands share: optional packages, progress bars, workers, and checks of their files."""
