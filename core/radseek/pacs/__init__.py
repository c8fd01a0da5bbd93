"""A PACS, over DICOMweb (DICOM PS3.18)."""
