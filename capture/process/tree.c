/* Each process is looked at once, when it first appears in /proc, and /proc is listed only when the
 * kernel's last pid has moved. An orphan still belongs if its process group's leader does, or if it
 * descends from a `dstop run` that was chosen. */
#include "capture/process/tree.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/process/thrift.h"
#include "capture/protocol/mailbox.h"
#include "model/base/clock.h"

enum {
    RELIST_MS = 200
};

struct tree_node {
    int32_t pid, parent_pid, group;
    bool fresh, member;
};

typedef ARRAY(struct tree_node) entry_list;

struct tree {
    proc_ids roots, listing;
    int32_t keeper;
    entry_list entries; /* by pid */
    long last_pid;
    int64_t listed_ns;
};

struct tree *tree_open(const int32_t *roots, size_t count, int32_t keeper)
{
    struct tree *tree = calloc(1, sizeof *tree);
    if (!tree || !ARRAY_RESERVE(tree->roots, count + 1)) {
        free(tree);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): room is reserved */
        tree->roots.items[tree->roots.count++] = roots[i];
    tree->keeper = keeper;
    return tree;
}

void tree_close(struct tree *tree)
{
    if (!tree)
        return;
    free(tree->roots.items);
    free(tree->listing.items);
    free(tree->entries.items);
    free(tree);
}

static int compare_pids(const void *a, const void *b)
{
    return (*(const int32_t *)a > *(const int32_t *)b) -
           (*(const int32_t *)a < *(const int32_t *)b);
}

static const struct tree_node *find(const entry_list *entries, int32_t pid)
{
    return entries->count ? bsearch(&pid, entries->items, entries->count, sizeof(struct tree_node),
                                    compare_pids)
                          : NULL;
}

static bool is_member(const entry_list *entries, int32_t pid)
{
    const struct tree_node *entry = find(entries, pid);
    return entry && entry->member;
}

static bool is_root(const struct tree *tree, int32_t pid)
{
    for (size_t i = 0; i < tree->roots.count; i++)
        if (tree->roots.items[i] == pid)
            return true;
    return false;
}

static bool in_one_namespace(int32_t a, int32_t b)
{
    return proc_namespace(a, "pid") == proc_namespace(b, "pid");
}

static bool descends_from_run(const struct tree *tree, const entry_list *entries, int32_t pid)
{
    char mark[16], roots_mark[16];
    if (tree->keeper || !proc_variable(pid, MAILBOX_TREE_VARIABLE, mark, sizeof mark))
        return false;
    for (size_t i = 0; i < tree->roots.count; i++) {
        int32_t root = tree->roots.items[i];
        if (is_member(entries, root) && proc_inner_id(root, root) == strtol(mark, NULL, 10) &&
            proc_variable(root, MAILBOX_TREE_VARIABLE, roots_mark, sizeof roots_mark) &&
            strcmp(mark, roots_mark) == 0 && in_one_namespace(pid, root))
            return true;
    }
    return false;
}

/* `thorough` also asks the questions that cost a read of /proc. */
static bool belongs(const struct tree *tree, const entry_list *now, const struct tree_node *entry,
                    bool thorough)
{
    if (entry->pid == getpid())
        return false;
    if (tree->entries.count == 0 && is_root(tree, entry->pid))
        return true;
    if (is_member(now, entry->parent_pid))
        return true;
    if (!thorough || tree->keeper || entry->parent_pid == getpid())
        return false;
    const struct tree_node *parent = find(now, entry->parent_pid);
    bool adopted = !parent || parent->group != entry->group;
    return adopted && entry->group != getpgrp() &&
           (is_member(now, entry->group) || descends_from_run(tree, now, entry->pid));
}

static bool needs_listing(struct tree *tree)
{
    char text[128];
    proc_read(text, sizeof text, "/proc/loadavg");
    const char *last = strrchr(text, ' ');
    long last_pid = last ? strtol(last, NULL, 10) : 0;
    int64_t now_ns = clock_now_ns();
    if (last_pid != 0 && last_pid == tree->last_pid &&
        now_ns - tree->listed_ns < thrift_stretch_ns(RELIST_MS * MS_NS))
        return false;
    tree->last_pid = last_pid;
    tree->listed_ns = now_ns;
    return true;
}

static bool list_entries(struct tree *tree, entry_list *now)
{
    if (!proc_list(&tree->listing) || tree->listing.count == 0 ||
        !ARRAY_RESERVE(*now, tree->listing.count))
        return false;
    qsort(tree->listing.items, tree->listing.count, sizeof(int32_t), compare_pids);
    for (size_t i = 0; i < tree->listing.count; i++) {
        int32_t pid = tree->listing.items[i];
        const struct tree_node *known = find(&tree->entries, pid);
        struct proc_stat stat;
        if (known)
            now->items[now->count++] =
                (struct tree_node){pid, known->parent_pid, known->group, false, known->member};
        else if (proc_stat(pid, &stat))
            now->items[now->count++] =
                (struct tree_node){pid, stat.parent_pid, stat.group, true, false};
    }
    return true;
}

static bool admit(const struct tree *tree, entry_list *now, bool thorough, proc_ids *found)
{
    bool any = false;
    for (size_t i = 0; i < now->count; i++) {
        struct tree_node *entry = &now->items[i];
        if (!entry->fresh || entry->member || !belongs(tree, now, entry, thorough))
            continue;
        any = entry->member = true;
        if (entry->pid != tree->keeper && !ARRAY_PUSH(*found, entry->pid))
            return false;
    }
    return any;
}

void tree_update(struct tree *tree, proc_ids *found)
{
    found->count = 0;
    entry_list now = {0};
    if (!needs_listing(tree) || !list_entries(tree, &now))
        return;
    while (admit(tree, &now, false, found) || admit(tree, &now, true, found)) {
    }
    free(tree->entries.items);
    tree->entries = now;
}
