"""The layouts in which data sets keep their clouds and labels."""
