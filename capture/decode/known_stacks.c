/* A new branch is written whole before a node leads to it, so the agent needs no lock. */
#include "capture/decode/known_stacks.h"

static void set(struct known_stacks *tree, struct wire_sites *shared, size_t index,
                struct wire_node node)
{
    tree->nodes[index] = node;
    wire_node_set(shared, index, node);
}

bool known_stacks_add(struct known_stacks *tree, struct wire_sites *shared,
                      const struct wire_node *tests, size_t count, uint32_t site)
{
    size_t passed = 0, last = 0;
    for (size_t at = tree->count > 0; at;) {
        struct wire_node node = tree->nodes[last = at];
        if (node.word == WIRE_LEAF)
            return true;
        bool same =
            passed < count && node.word == tests[passed].word && node.value == tests[passed].value;
        passed += same;
        at = same ? at + 1 : node.other;
    }
    if (tree->count + count - passed + 1 >= WIRE_NODES)
        return false;
    uint16_t first = (uint16_t)(tree->count + 1);
    for (; passed < count; passed++)
        set(tree, shared, ++tree->count,
            (struct wire_node){tests[passed].value, tests[passed].word, 0});
    set(tree, shared, ++tree->count, (struct wire_node){site, WIRE_LEAF, 0});
    if (last)
        set(tree, shared, last,
            (struct wire_node){tree->nodes[last].value, tree->nodes[last].word, first});
    else
        shared->root = first;
    return true;
}

void known_stacks_clear(struct known_stacks *tree, struct wire_sites *shared)
{
    shared->root = 0;
    shared->generation++;
    tree->count = 0;
}
