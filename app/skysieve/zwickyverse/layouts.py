"""The ways to lay out an export of images."""

from skysieve.transfer.exports.images import export_class_folders
from skysieve.zwickyverse.deepstreaks import export_deepstreaks

LAYOUTS = {"folders": export_class_folders, "deepstreaks": export_deepstreaks}
