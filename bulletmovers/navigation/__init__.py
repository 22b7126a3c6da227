"""Sending movers to goals: through crowds, past obstacles, and by lifts and ferries."""
