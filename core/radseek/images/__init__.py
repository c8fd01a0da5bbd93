"""Image files: from DICOM, PNG or JPEG to the picture that a tower reads. Nothing here imports torch."""

# A model stores this number. Raise it when the same file would give other pixels.
RENDERER = 1
