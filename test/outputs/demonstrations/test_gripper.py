import numpy as np
import pytest

from ipnet_ros.outputs.demonstrations.contacts import Contact
from ipnet_ros.outputs.demonstrations.gripper import closed_gripper


# A character is 0.125 s. In the middle line, P is the pause of a pick, and D of putting down.
# In a pause marked with dashes, nothing is seen to change.
@pytest.mark.parametrize(
    ("gripping", "pauses", "expected"),
    [
        ("..#...####.###..", "                ", "......########.."),  # flicker
        ("################", "   PPP    DDD   ", "...##########..."),  # a hidden thumb
        ("....########....", "   PPP    DDD   ", "....########...."),  # within the pauses
        (".......###......", "   PPP    DDD   ", "....########...."),  # late, and then early
        ("...####..####...", "   PP      DD   ", "...##########..."),  # lost while carried
        ("################", " PP DD    PP DD ", ".#####....#####."),  # two things in turn
        ("..############..", "  PP   PP       ", "..############.."),  # one more gathered
        ("................", "   PPP    DDD   ", "................"),  # pushed
        (".####...######..", "--      PP  DD  ", "........######.."),  # a grip on nothing
        (".#####..######..", " -- --  PP  DD  ", ".#####..######.."),  # a thin thing first
    ],
)
def test_grips_begin_and_end_where_things_are_taken_and_left(gripping, pauses, expected):
    seconds = np.arange(len(gripping)) / 8
    contacts, start = [], 0
    for word in pauses.split():
        start = pauses.index(word, start)
        if word[0] != "-":
            end = start + len(word) - 1
            contacts.append(Contact(1, seconds[start], seconds[end], word[0] == "P"))
        start += len(word)
    is_gripping, is_moving = np.array(list(gripping)) == "#", np.array(list(pauses)) == " "
    is_closed = closed_gripper(seconds, is_gripping, is_moving, contacts)
    assert "".join(np.where(is_closed, "#", ".")) == expected
