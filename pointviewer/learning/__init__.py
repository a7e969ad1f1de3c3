"""What the part networks and the descriptor share: devices, weight files, schedules."""
