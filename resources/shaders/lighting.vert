#version 330 core

out vec2 place;

// One triangle that covers the pane, as deep as the background.
void main() {
    place = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0;
    gl_Position = vec4(2.0 * place - 1.0, 1.0, 1.0);
}
