#version 330 core

// Eye-dome lighting: a pixel darkens by how far it lies behind its neighbors. It needs no normals.

uniform sampler2D colors;
uniform sampler2D depths;
uniform vec2 reach;      // how far away the neighbors are, as a share of the pane
uniform float to_slope;  // turns a step in depth over that distance into a slope; 0 switches the lighting off

in vec2 place;
out vec4 fragment;

float shadow(float depth, vec2 direction) {
    float slope = max(0.0, depth - texture(depths, place + direction * reach).r) * to_slope;
    return slope / (slope + 1.2);
}

void main() {
    vec3 color = texture(colors, place).rgb;
    float depth = texture(depths, place).r;
    if (depth < 1.0) {
        // Uneven weights, as if the light came from the upper left.
        float shade = 0.42 * shadow(depth, vec2(0, 1)) + 0.30 * shadow(depth, vec2(-1, 0))
                    + 0.08 * shadow(depth, vec2(1, 0)) + 0.04 * shadow(depth, vec2(0, -1));
        color *= 1.0 - min(shade, 0.58);  // a point seen through a gap must still show its class
    }
    fragment = vec4(color, 1.0);
}
