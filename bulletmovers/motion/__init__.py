"""Motions as values: functions of time, and the speed profile that they share. No engine."""
