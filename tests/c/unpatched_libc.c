/* No library that Weft loads hooks the calls that change mappings: their code is still as in libc's file.
 * ranks: 2 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>

#include "raw_memory.h"

static int compare_with_file(struct dl_phdr_info *object, size_t bytes, void *function)
{
    (void)bytes;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        uintptr_t offset = (uintptr_t)function - object->dlpi_addr - part->p_vaddr;
        if (part->p_type != PT_LOAD || offset >= part->p_filesz)
            continue;
        char original[32];
        int file = open(object->dlpi_name, O_RDONLY);
        CHECK_EQ(pread(file, original, sizeof original, part->p_offset + offset), sizeof original);
        close(file);
        return strstr(object->dlpi_name, "/libc.so") && memcmp(original, function, sizeof original) == 0;
    }
    return 0;
}

int main(void)
{
    const char *names[] = {"mmap", "munmap", "mremap", "madvise", "shmat", "shmdt", "brk"};
    check_start(&rank, &size);
    use_often(allocate(SPAN), SPAN, "the heap");
    for (int nth = 0; nth < COUNT_OF(names); nth++)
        if (!dl_iterate_phdr(compare_with_file, dlsym(RTLD_DEFAULT, names[nth])))
            check_failed(__FILE__, __LINE__, "%s is patched", names[nth]);
    return check_finish();
}
