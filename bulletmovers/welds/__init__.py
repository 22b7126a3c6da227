"""Attachments, welds and motors between parts."""
