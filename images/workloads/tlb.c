/* Times what a flush of the TLB costs: the refill, as a program reads its pages again.
 *
 * usage: tlb SECONDS ordinary|huge PAGES...
 *
 * Linux flushes the whole TLB when one mprotect changes entries more than 33 pages apart. A chase
 * through PAGES other pages is timed after that call (flushed), after the same call on memory that
 * has no entries (control), and after no call (warm). A line for each PAGES gives the three times,
 * in nanoseconds. Two adjacent entries would be a worse control: where the host backs a guest's
 * huge pages with small ones, flushing one entry can drop them all.
 */
#include "probe.h"
#include <sys/mman.h>
#include <sys/resource.h>

enum { LINE = 64, PAGE = 4096, HUGE_PAGE = 512 * PAGE, SPAN = 64 * PAGE };
enum { MOST_PAGES = 1 << 16, LEAST_TRIALS = 15, MOST_TRIALS = 1 << 18 };
enum arm { WARM, CONTROL, FLUSHED, ARMS };

static char *protected[ARMS];
static double ticks[ARMS][MOST_TRIALS];

/* With unmapped room on each side, so that mprotect neither splits nor merges mappings. */
static char *map(long pages, long size, int protection)
{
	long bytes = pages * size;
	char *room = mmap(NULL, bytes + 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *start = room + size - (unsigned long)room % size;

	if (room == MAP_FAILED || mprotect(start, bytes, protection))
		err(1, "mapping %ld pages", pages);
	madvise(start, bytes, size == PAGE ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
	return start;
}

/* Each read waits for the one before, whose value (always 0) is part of its address. The order
 * follows no stride that a prefetcher could learn. Each page is read at another offset, or all
 * would compete for one set of the data cache and of the TLB.
 */
static double chase(volatile char *memory, long pages, long size)
{
	unsigned long page = 0, start;

	/* On some clocksources, clock_gettime would enter the kernel. */
	__builtin_ia32_lfence();
	start = __builtin_ia32_rdtsc();
	__builtin_ia32_lfence();
	for (long left = pages; left; left--)
		page = (page * 1664525 + 1013904223 +
			memory[page * size + (page * (PAGE + LINE) & (size - 1))]) & (pages - 1);
	__builtin_ia32_lfence();
	return __builtin_ia32_rdtsc() - start;
}

static void protect(enum arm arm, int protection)
{
	if (mprotect(protected[arm], SPAN, protection))
		err(1, "mprotect");
}

static double trial(enum arm arm, char *memory, long pages, long size)
{
	if (arm != WARM)
		protect(arm, PROT_READ | PROT_WRITE);
	if (arm == FLUSHED)
		protected[arm][0] = protected[arm][SPAN - 1] = 1;
	chase(memory, pages, size);
	chase(memory, pages, size);
	if (arm != WARM)
		protect(arm, PROT_READ);
	return chase(memory, pages, size);
}

static int ascending(const void *one, const void *other)
{
	return (*(double *)one > *(double *)other) - (*(double *)one < *(double *)other);
}

/* As deaf to interruptions as a median, but finer than the clock, which may step by 10 ns. */
static double interquartile_mean(double *values, long count)
{
	double sum = 0;

	qsort(values, count, sizeof *values, ascending);
	for (long i = count / 4; i < count - count / 4; i++)
		sum += values[i];
	return sum / (count - count / 4 * 2);
}

/* Memory that is only read maps the kernel's one huge page of zeros. So each huge page has its
 * own TLB entry, and thousands take no memory. Were they small, the second read would fault too;
 * were they not shared, the process would grow.
 */
static int huge_pages_are_free(void)
{
	volatile char *memory = map(16, HUGE_PAGE, PROT_READ);
	struct rusage before, after;

	getrusage(RUSAGE_SELF, &before);
	for (long half = 0; half < 32; half++)
		(void)memory[half * HUGE_PAGE / 2];
	getrusage(RUSAGE_SELF, &after);
	return after.ru_minflt - before.ru_minflt < 24 && after.ru_maxrss - before.ru_maxrss < 8192;
}

static void measure(long pages, long size, double seconds)
{
	char *memory = map(pages, size, size == PAGE ? PROT_READ | PROT_WRITE : PROT_READ);
	long trials = 0;

	if (size == PAGE)
		memset(memory, 0, pages * size);
	chase(memory, pages, size);

	double start = now();
	unsigned long first_tick = __builtin_ia32_rdtsc();

	for (; trials < LEAST_TRIALS || (trials < MOST_TRIALS && now() - start < seconds); trials++)
		for (enum arm arm = WARM; arm < ARMS; arm++)
			ticks[arm][trials] = trial(arm, memory, pages, size);

	double ns_per_tick = (now() - start) * 1e9 / (__builtin_ia32_rdtsc() - first_tick);

	printf("pages=%ld trials=%ld warm=%.1f control=%.1f flushed=%.1f\n", pages, trials,
	       interquartile_mean(ticks[WARM], trials) * ns_per_tick,
	       interquartile_mean(ticks[CONTROL], trials) * ns_per_tick,
	       interquartile_mean(ticks[FLUSHED], trials) * ns_per_tick);
	munmap(memory, pages * size);
}

int main(int argc, char **argv)
{
	double seconds = argc > 3 ? atof(argv[1]) : 0;
	int huge = seconds > 0 && !strcmp(argv[2], "huge");

	if (seconds <= 0 || (!huge && strcmp(argv[2], "ordinary")))
		errx(2, "usage: SECONDS ordinary|huge PAGES...");
	if (huge && !huge_pages_are_free())
		errx(3, "transparent huge pages, or their shared page of zeros, are turned off");
	for (enum arm arm = CONTROL; arm < ARMS; arm++)
		protected[arm] = map(SPAN / PAGE, PAGE, PROT_READ);
	for (int i = 3; i < argc; i++) {
		long pages = atol(argv[i]);

		/* The chase visits every page only if their number is a power of two. */
		if (pages < 1 || pages > MOST_PAGES || pages & (pages - 1))
			errx(2, "PAGES must be a power of two, up to %d", MOST_PAGES);
		measure(pages, huge ? HUGE_PAGE : PAGE, seconds);
	}
	return 0;
}
