<?php

// A checkout service that stubs its gateway as the echoproof/laravel package does.
// The FAULT environment variable selects a fault to inject.

declare(strict_types=1);

$fault = (string) getenv('FAULT');
$path = (string) parse_url((string) $_SERVER['REQUEST_URI'], PHP_URL_PATH);
$getStatePath = fn (string $kind, string $id): string => getenv('STATE') . "/$kind-" . basename($id);
header('Content-Type: application/json');

if (str_starts_with($path, '/__echoproof/fixtures/')) {
    http_response_code($fault === 'refuses' ? 500 : 204);
    file_put_contents($getStatePath('fixtures', $path), file_get_contents('php://input'));
} elseif ($path === '/__echoproof/outbound/echoproof-probe') {
    echo '{"outbound": []}';
} elseif (str_starts_with($path, '/__echoproof/outbound/')) {
    http_response_code($fault === 'lost' ? 404 : 200);
    echo match ($fault) {
        'garbled' => '<h1>Whoops</h1>',
        'short' => '{"outbound": []}',
        default => file_get_contents($getStatePath('made', $path)),
    };
} else {
    $id = (string) $_SERVER['HTTP_X_ECHOPROOF_EXCHANGE'];
    $call = json_decode((string) file_get_contents($getStatePath('fixtures', $id)), true)['outbound'][0];
    $call['request']['body']['json']['amount'] = $fault === 'overcharges' ? 101 : 100;
    file_put_contents($getStatePath('made', $id), json_encode(['outbound' => [$call]]));
    header('X-Echoproof-Outbound: 1');
    echo json_encode($call['response']['body']['json']);
}
