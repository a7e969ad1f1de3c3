"""Work on the frames of a drive together: moving points, carrying, tracks and odometry."""
