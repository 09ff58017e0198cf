#include "service/service.h"

#include "os/output_file.h"

#include <unistd.h>

static bool open_service(void *context, const struct record_options *record, struct error *error)
{
    struct service *service = context;
    const struct service_options *options = &service->options;
    if (options->every_ns && record->output && !output_file_is_ordinary(record->output))
        return FAIL(error,
                    "--every names its files after the output, and %s is not a file in a folder; "
                    "choose one with -o",
                    record->output);
    if (!options->listens)
        return true;
    if (!http_load(error) || !listener_open(&service->listener, &options->address, error))
        return false;
    service->endpoints =
        (struct endpoints){NULL, record->settings, options->limits, PTHREAD_MUTEX_INITIALIZER};
    options->on_listening(options, &service->listener);
    return true;
}

static void begin_service(void *context, struct recording *recording, const char *path)
{
    struct service *service = context;
    const struct service_options *options = &service->options;
    if (options->every_ns)
        intervals_start(&service->intervals, recording, options->every_ns,
                        rotation_begin(path, options->keep));
    if (!options->listens)
        return;
    struct error error;
    service->endpoints.recording = recording;
    service->server =
        http_start(service->listener.socket, endpoints_answer, &service->endpoints, &error);
    service->listener.socket = -1;
    if (!service->server)
        recording->on_trouble(error.message);
}

static void stop_service(void *context)
{
    struct service *service = context;
    if (service->server)
        http_stop(service->server);
    ticker_stop(&service->intervals.ticker);
}

static void finish_service(void *context, const struct profile *whole)
{
    struct service *service = context;
    if (service->options.every_ns)
        intervals_save_last(&service->intervals, whole);
}

struct session_extension service_init(struct service *service,
                                      const struct service_options *options)
{
    *service = (struct service){*options, .listener.socket = -1};
    return (struct session_extension){
        service,      (size_t)(options->every_ns > 0) + options->listens,
        open_service, begin_service,
        stop_service, finish_service};
}

void service_free(struct service *service)
{
    if (service->listener.socket >= 0)
        close(service->listener.socket);
    intervals_free(&service->intervals);
}
