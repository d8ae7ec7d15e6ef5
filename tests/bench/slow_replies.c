// Preloaded into bindfs, it makes a FUSE mount a fake of a file server one millisecond away.
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// libfuse sends each reply to the kernel with one writev.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t writev(int descriptor, const struct iovec* parts, int count) {
    usleep(1000);
    return syscall(SYS_writev, descriptor, parts, count);
}
