#version 330 core

// For points so small that a disc would fill its square. Without `discard` they draw faster.

flat in vec4 look;
out vec4 fragment;

void main() {
    fragment = vec4(look.rgb, 1.0);
}
