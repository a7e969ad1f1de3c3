"""Plain array functions on points: voxels, neighbors, normals, rigid motions and blocks."""
