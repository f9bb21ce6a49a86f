"""What the dashboard keeps, in one SQLite file.

Posts are appended to segments of about 32,000. A segment holds one array for each thing that can
be filtered by, and a word index. So a filter is a NumPy mask, counts are exact at millions of
posts, and a deleted post can be overwritten where it lies. SQLite's own full-text index does
neither: it counts row by row, and keeps a deleted post's words until its next merge.
"""
