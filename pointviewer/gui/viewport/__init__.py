"""Drawing clouds and moving the camera."""
