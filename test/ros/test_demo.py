import subprocess
import sys

from PIL import Image


def test_the_demos_robot_puts_the_block_down_and_an_animation_is_saved(tmp_path):
    animation = tmp_path / "demo.gif"
    demo = subprocess.run(
        [sys.executable, "-m", "ipnet_ros.ros.demo", animation], capture_output=True, text=True
    )
    assert demo.returncode == 0, demo.stderr
    assert "right hand #" in demo.stdout and "Traceback" not in demo.stderr
    assert "put the block down" in demo.stdout
    with Image.open(animation) as pictures:
        assert pictures.n_frames > 1


def test_a_subscribers_import_loads_no_tracker():
    heavy = {"numba", "cv2", "onnxruntime", "torch"}
    program = f"import sys, ipnet_ros.msg; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
