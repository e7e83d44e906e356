"""Where depth frames come from: folders, bags, a RealSense camera and the simulator."""
