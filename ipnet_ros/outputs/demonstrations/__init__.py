"""From recordings of a hand to a LeRobot data set.

recording -> tracks -> spans -> episodes -> a part -> the data set and its report
"""
