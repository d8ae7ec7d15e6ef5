/* Gathers the parts of the C and C++ libraries that each start of the launcher runs. Left among
   the rest, they lie in a dozen more stretches of 64 KiB, and each of those costs a page fault.
   A name that a library does not have is ignored. To renew the list, see which functions
   `perf record -e page-faults -c 1` shows, and find their files in the linker's map. */
SECTIONS {
  .text.first : {
    *(.text.startup .text.startup.*)
    *crt1.o(.text)

    /* glibc's own start. It also runs the chooser of each string function that is linked. */
    *libc.a:libc-start.o(.text) *libc.a:libc-tls.o(.text) *libc.a:libc_early_init.o(.text)
    *libc.a:init-*.o(.text) *libc.a:elision-conf.o(.text) *libc.a:ctype*.o(.text)
    *libc.a:dl-debug.o(.text) *libc.a:dl-early*.o(.text) *libc.a:dl-find_object.o(.text)
    *libc.a:dl-origin.o(.text) *libc.a:dl-support.o(.text) *libc.a:dl-t*.o(.text)
    *libc.a:*setjmp.o(.text) *libc.a:sigjmp.o(.text) *libc.a:cxa_atexit.o(.text)
    *libc.a:mem???.o(.text) *libc.a:mem????.o(.text) *libc.a:rawmemchr.o(.text)
    *libc.a:st????.o(.text) *libc.a:st?????.o(.text) *libc.a:strchrnul.o(.text)
    *libc.a:strcasecmp.o(.text) *libc.a:strncase.o(.text) *libc.a:str*case*_l.o(.text)
    *libc.a:wcs???.o(.text) *libc.a:wcsnlen.o(.text) *libc.a:wmem???.o(.text)

    /* What the launcher calls. */
    *libc.a:malloc.o(.text) *libc.a:*brk.o(.text) *libc.a:munmap.o(.text) *libc.a:mprotect.o(.text)
    *libc.a:get[aepr]*.o(.text) *libc.a:sched_*.o(.text) *libc.a:uname.o(.text)
    *libc.a:*64.o(.text) *libc.a:access.o(.text) *libc.a:close.o(.text) *libc.a:readlink.o(.text)
    *libc.a:exec*.o(.text) *libc.a:pthread_mutex_*.o(.text) *libc.a:strtoul*.o(.text)
    *libc.a:errno-loc.o(.text) *libc.a:localeconv.o(.text) *libc.a:strcspn-*.o(.text.sse*)
    *libc.a:mem*.o(.text.avx .text.evex .text.avx512)
    *libc.a:str*len-*.o(.text.avx .text.evex) *libc.a:str*chr-*.o(.text.avx .text.evex)
    *libc.a:strncmp-*.o(.text.avx .text.evex)
    *libstdc++.a:fs_ops.o(.text._Z*) *libstdc++.a:fs_path.o(.text._Z*)
    *libstdc++.a:string-inst.o(.text._Z*) *libstdc++.a:tree.o(.text._Z*)
    *libstdc++.a:new_op*.o(.text._Z*) *libstdc++.a:del_op*.o(.text._Z*)
    *libstdc++.a:hash_bytes.o(.text._Z*) *libstdc++.a:system_error.o(.text._Z*)
    *libstdc++.a:guard.o(.text.__*)
  }
} INSERT BEFORE .text;
