"""The colors of every scale, in the window and in reports."""

import numpy as np

# Lightness rises steadily, so the scale reads with any color vision, and starts clear of the background.
RAMP_STOPS = np.array([(84, 60, 190), (44, 132, 214), (38, 186, 170), (150, 218, 84), (255, 236, 80)])
