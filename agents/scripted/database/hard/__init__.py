"""The reference agents of ``CL/DatabaseHard-v0``. They read the text alone, and write SQL."""
