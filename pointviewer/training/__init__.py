"""What all networks share: devices, schedules, weight files and the training loop."""
