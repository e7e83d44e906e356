"""The skeleton, the skinned hand and its fit."""
