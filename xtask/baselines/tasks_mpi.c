/* Times batches of empty tasks in the textbook master/worker loop: a worker gets its next task
 * when it returns the last.
 *
 * Each argument is the size of a batch, and gets a line in seconds.txt. */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { MASTER = 0 };
enum tag { TASK, RESULT, STOP };

static void send_to(int rank, enum tag tag, int number) {
    MPI_Send(&number, 1, MPI_INT, rank, tag, MPI_COMM_WORLD);
}

static MPI_Status receive_from(int rank, int *number) {
    MPI_Status status;
    MPI_Recv(number, 1, MPI_INT, rank, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    return status;
}

static void work(void) {
    int task;
    while (receive_from(MASTER, &task).MPI_TAG == TASK)
        send_to(MASTER, RESULT, task);
}

static void run_batch(int tasks, int workers) {
    int next = 0, result;
    for (int worker = 1; worker <= workers && next < tasks; worker++)
        send_to(worker, TASK, next++);
    for (int awaited = tasks; awaited > 0; awaited--) {
        int idle = receive_from(MPI_ANY_SOURCE, &result).MPI_SOURCE;
        if (next < tasks)
            send_to(idle, TASK, next++);
    }
}

static void lead(char **batches, int workers) {
    FILE *seconds = fopen("seconds.txt", "w");
    if (!seconds)
        MPI_Abort(MPI_COMM_WORLD, 1);
    for (; *batches; batches++) {
        double started = MPI_Wtime();
        run_batch(atoi(*batches), workers);
        fprintf(seconds, "%.9f\n", MPI_Wtime() - started);
    }
    fclose(seconds);
    for (int worker = 1; worker <= workers; worker++)
        send_to(worker, STOP, 0);
}

int main(int argc, char *argv[]) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank == MASTER)
        lead(argv + 1, ranks - 1);
    else
        work();
    return MPI_Finalize();
}
