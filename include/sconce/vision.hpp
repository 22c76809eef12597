#pragma once

// Images, their transforms, datasets and translators. It needs dependency('sconce-vision').

#include <sconce/vision/augmentations.hpp>
#include <sconce/vision/canvas.hpp>
#include <sconce/vision/cifar.hpp>
#include <sconce/vision/coco_detection.hpp>
#include <sconce/vision/color.hpp>
#include <sconce/vision/detected_objects.hpp>
#include <sconce/vision/geometry.hpp>
#include <sconce/vision/image.hpp>
#include <sconce/vision/image_files.hpp>
#include <sconce/vision/image_folder.hpp>
#include <sconce/vision/image_format.hpp>
#include <sconce/vision/image_list.hpp>
#include <sconce/vision/image_source.hpp>
#include <sconce/vision/image_translators.hpp>
#include <sconce/vision/model_pipeline.hpp>
#include <sconce/vision/pipeline.hpp>
#include <sconce/vision/resample.hpp>
#include <sconce/vision/transforms.hpp>
#include <sconce/vision/yolo.hpp>
#include <sconce/vision/yolo_folder.hpp>
