# How one hand grips.

# Those of the same hand in the HandArray with the same stamp.
uint32 track_id
string side

# It grips something, which may still stand on a table.
bool holding

# Metres between the thumb and the fingers that oppose it, skin to skin.
float64 grip_width
