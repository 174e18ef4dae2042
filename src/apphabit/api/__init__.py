"""The calls that join reading, classification, prediction and evaluation."""
