"""Fine-tunes IPNet to one camera and hand, from a recording without labels."""
