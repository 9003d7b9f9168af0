"""What differs between kinds of response.

A *head* describes a fitted model's response: how many predictions a row gets, what they are called
and how they are judged. Its *reader* turns the user's y into numbers for the core, and makes the
head. Each kind has one file here, and `notes.py` tells them apart in a saved model.
"""
