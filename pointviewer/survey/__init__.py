"""A site as a document: its scans, poses, links and control points, and what is handed over."""
