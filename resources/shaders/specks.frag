#version 330 core

// For points so small that a disc would fill its square. Without `discard` they draw faster.

flat in vec3 color;
out vec4 fragment;

void main() {
    fragment = vec4(color, 1.0);
}
