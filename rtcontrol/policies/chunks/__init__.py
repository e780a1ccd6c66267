"""Policies that give the actions of many ticks at once, and may take many ticks to do so."""
